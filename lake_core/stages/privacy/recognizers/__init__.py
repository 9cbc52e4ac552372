"""The rules for each kind of personal data.

A recognizer takes a folded text and yields the findings that begin from `start` up to `end`. It reads a bounded
stretch on either side, so that a window gives the same result as the whole text, in time linear in its length.
"""
