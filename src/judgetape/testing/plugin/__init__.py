"""What lies behind the pytest plugin's fixtures and reports."""
