"""Permissions that give each role what it needs of one lake and no more, in each cloud's own terms."""
