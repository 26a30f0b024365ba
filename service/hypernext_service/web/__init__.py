"""The HTTP interface: a thin gateway that guards every request and serves the hot routes, with FastAPI behind it."""
