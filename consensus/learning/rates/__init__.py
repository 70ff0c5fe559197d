"""How often each label holds and each candidate wins: as judges see it, and corrected by random labels."""
