"""Stages that are written as one function: users' own, and built-in ones."""
