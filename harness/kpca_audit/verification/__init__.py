"""The verdict rule (docs/verdict-rule.md): checks compute error ratios, and the ratios decide the verdict."""
