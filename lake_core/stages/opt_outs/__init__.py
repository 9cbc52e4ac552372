"""Reservations of rights: who has said that their pages are not for training."""
