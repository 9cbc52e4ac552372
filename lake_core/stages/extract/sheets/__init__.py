"""How a workbook shows its cells."""
