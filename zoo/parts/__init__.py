"""The four interfaces, their specs and the records they exchange."""
