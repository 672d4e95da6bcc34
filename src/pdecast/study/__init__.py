"""What a config and a study file ask for, checked and expanded into the rules' wildcards."""
