"""The case in eager: its calls, and a log of its ops. All expectations come from here."""
