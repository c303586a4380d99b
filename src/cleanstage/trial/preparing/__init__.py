"""From a suite to the specs of its trials."""
