"""Looking inside the paper and varying it: attention pictures, cost, Table 3."""
