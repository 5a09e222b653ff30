"""The HistFactory models of the HEP Statistics Serialization Standard."""
