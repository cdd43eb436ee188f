"""Write docs/torch-bugs.md from the entries in harness/known/bugs/: python tools/bug_page.py"""

from pathlib import Path

from harness.commands.recording import write_the_page

if __name__ == "__main__":
    print(write_the_page(Path(__file__).resolve().parents[1]))
