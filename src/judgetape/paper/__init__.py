"""The paper's figures and claims, which general analysis need not know."""
