"""What a project remembers: the journal, and the runs, versions and pools recorded in it."""
