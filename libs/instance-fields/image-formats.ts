/** What an image can come as. It is here for the CLI, which does not load the domain. */
export const IMAGE_FORMATS = [
  'qcow2',
  'raw',
  'vmdk',
  'vhd',
  'vhdx',
  'vdi',
  'parallels',
  'qcow',
  'qed',
  'bochs',
  'cloop',
  'dmg',
  'iso',
] as const;
