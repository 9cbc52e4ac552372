"""MediaWiki's markup as text. It is turned into HTML, in the steps that MediaWiki takes, and laid out as a page is."""
