import { Moon, Sun } from 'lucide-react';
import { type ReactNode, useState } from 'react';

const KEY = 'drover.theme';

const systemTheme = (): string => (matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light');

export function applyStoredTheme(): void {
  document.documentElement.dataset.theme = localStorage.getItem(KEY) ?? 'system';
}

/** Choosing the system's own theme goes back to following the system. */
export function ThemeSwitch(): ReactNode {
  const [theme, setTheme] = useState(() => localStorage.getItem(KEY) ?? systemTheme());
  const other = theme === 'dark' ? 'light' : 'dark';

  function choose(): void {
    if (other === systemTheme()) localStorage.removeItem(KEY);
    else localStorage.setItem(KEY, other);
    applyStoredTheme();
    setTheme(other);
  }

  return (
    <button className="icon" onClick={choose} aria-label={`Use the ${other} theme`} title={`Use the ${other} theme`}>
      {other === 'dark' ? <Moon /> : <Sun />}
    </button>
  );
}
