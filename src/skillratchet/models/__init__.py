"""Hosted and local models behind one Protocol. Their libraries load only when used."""
