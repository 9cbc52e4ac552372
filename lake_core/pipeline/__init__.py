"""The pipeline as a whole: plans from settings, and the builds that carry them out."""
