"""Bayesian inference: priors, the marginal likelihood of the POI, and what follows from them."""
