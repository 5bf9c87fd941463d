"""Archives of an installed tree."""

def quern_archive(name, contents, **kwargs):
    """Packs a relocatable tree, with its programs and libraries stripped.

    Args:
      name: the archive's file name.
      contents: for each label, the folder of the tree that its files go to.
      **kwargs: as for genrule.
    """
    native.genrule(
        name = name.partition(".")[0] + "_archive",
        srcs = contents.keys(),
        outs = [name],
        cmd = "$(location :archive.sh) $@ " + " ".join([
            "%s/ $(locations %s)" % (folder, label)
            for label, folder in contents.items()
        ]),
        tools = [":archive.sh"],
        **kwargs
    )
