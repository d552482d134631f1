"""What commands print and write, beyond the reports."""
