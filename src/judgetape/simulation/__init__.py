"""The simulated judge as a model."""
