"""Paragraph dedup: removing the lines of a source that earlier documents have had."""
