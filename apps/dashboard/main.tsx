import '@fontsource-variable/inter';
import './styles/index.css';
import { createRoot } from 'react-dom/client';
import { BrowserRouter } from 'react-router';
import { RequireSession } from './session/require-session';
import { findToken } from './session/tokens';
import { applyStoredTheme } from './shell/theme';
import { Views } from './views';

applyStoredTheme();

const token = await findToken();
const root = document.getElementById('root');

// Fields whose value is in the URL have to follow each key at once, which a transition would not let them.
if (root)
  createRoot(root).render(
    <BrowserRouter useTransitions={false}>
      <RequireSession token={token}>
        <Views />
      </RequireSession>
    </BrowserRouter>,
  );
