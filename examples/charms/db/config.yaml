options:
  motto:
    type: string
    default: Keep the herd together
    description: What related services are told.
