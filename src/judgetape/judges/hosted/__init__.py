"""Judges that are reached over HTTP, through their providers' SDKs."""
