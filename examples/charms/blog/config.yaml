options:
  title:
    type: string
    default: My blog
    description: The heading of the page.
