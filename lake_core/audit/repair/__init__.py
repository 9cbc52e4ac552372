"""`lake repair` and `lake verify --all`: finding what is lost or damaged, and making it again."""
