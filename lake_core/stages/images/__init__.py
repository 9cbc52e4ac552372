"""Images: checks, metadata stripping and perceptual hashes."""
