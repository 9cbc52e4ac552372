"""HTML to text. `layout` turns a page into lines and boxes, and `selection` picks the lines of its main text."""
