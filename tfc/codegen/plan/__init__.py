"""The stages that decide what runs, and where its data lies. None of them writes code."""
