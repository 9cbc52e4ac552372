"""Which of its sources' documents a dataset takes, and in which split."""
