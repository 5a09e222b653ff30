"""A large, sparse model as blocks of bins, each a dense kernel of few of the parameters."""
