"""`run`: several members, their back ends and their fusion, fitted as one system."""
