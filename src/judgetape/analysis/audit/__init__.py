"""The lock audit: what a lock's records let through."""
