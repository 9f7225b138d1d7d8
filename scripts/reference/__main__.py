"""This command rewrites each page whose generated blocks are out of date."""

from scripts.reference import ROOT, all_blocks, stale_pages

for page, text in stale_pages(ROOT / "docs", all_blocks()).items():
    page.write_text(text, encoding="utf-8")
    print(f"Wrote {page.relative_to(ROOT)}")
