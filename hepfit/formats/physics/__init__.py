"""How a `Builder`'s signal depends on what is measured: a spectrum, couplings or a mass."""
