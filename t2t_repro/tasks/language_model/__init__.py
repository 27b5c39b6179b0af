"""Language modelling: a decoder alone, on running text."""
