"""Pre-registered experiments on coding agents."""
