"""IC-NPDE with its last layer solved for in context, over named terms and learned features."""
