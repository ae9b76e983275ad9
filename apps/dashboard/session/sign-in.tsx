import type { ReactNode } from 'react';
import mark from '../mark.svg';
import { Form, TextField, type Values } from '../parts/form';
import { Notice } from '../parts/page';
import { FieldError, isRefusal } from '../parts/refusal';
import { fitsInHeader } from './tokens';

type Props = Readonly<{ why: string | undefined; enter: (token: string) => Promise<void> }>;

export function SignIn({ why, enter }: Props): ReactNode {
  async function send(values: Values): Promise<void> {
    const token = values.text('token') ?? '';
    if (!fitsInHeader(token)) throw new FieldError('token', 'It must be one word of plain ASCII.');
    await enter(token).catch((error: unknown) => {
      throw isRefusal(error) ? new FieldError('token', error.detail) : error;
    });
  }

  return (
    <main className="sign-in">
      <title>Sign in · drover</title>
      <div className="card">
        <h1 className="brand">
          <img src={mark} alt="" />
          drover
        </h1>
        {why && <Notice tone="busy">{why}</Notice>}
        <Form submit="Sign in" send={send}>
          <TextField name="token" label="Token" type="password" autoFocus required />
        </Form>
        <p className="quiet">
          Or run <code>drover dashboard</code>, which opens this page signed in.
        </p>
      </div>
    </main>
  );
}
