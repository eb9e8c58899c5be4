"""What Python programs hold and call. It adds no logic to the layers below it."""
