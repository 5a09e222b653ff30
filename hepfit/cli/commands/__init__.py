"""One module for each command, which is the public function of the same name."""
