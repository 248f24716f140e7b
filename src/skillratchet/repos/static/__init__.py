"""`audit --static`: findings from reading a skill, with no rollout."""
