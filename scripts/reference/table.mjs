const row = (cells) => `| ${cells.join(' | ')} |`;

export const table = (headings, rows) => [headings, headings.map(() => '---'), ...rows].map(row).join('\n');
