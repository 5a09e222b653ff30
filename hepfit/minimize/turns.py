"""An old name, to go with its last user."""

from hepfit.minimize.starts.dips import trial_values as trial_values
