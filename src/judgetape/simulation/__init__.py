"""The simulated judge as a model, and the experiments that run on it."""
