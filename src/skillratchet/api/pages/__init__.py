"""Gathering what each page shows. `report` draws it."""
