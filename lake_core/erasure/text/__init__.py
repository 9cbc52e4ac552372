"""Recognising a name, an address or a phone number in a text, however it is written."""
