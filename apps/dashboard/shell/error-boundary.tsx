import { Component, type ReactNode } from 'react';
import { Empty, Page } from '../parts/page';
import { messageOf } from '../parts/refusal';

type State = Readonly<{ fault: string | null }>;

/** Keeps one view's failure from blanking the page. After an upgrade, the files of a tab left open are gone. */
export class ErrorBoundary extends Component<Readonly<{ children: ReactNode }>, State> {
  override state: State = { fault: null };

  static getDerivedStateFromError = (error: unknown): State => ({ fault: messageOf(error) });

  override render(): ReactNode {
    if (this.state.fault === null) return this.props.children;
    return (
      <Page title="This view failed">
        <Empty title={this.state.fault} action={<button onClick={() => location.reload()}>Reload</button>}>
          If drover has been upgraded since you opened this page, a reload mends it.
        </Empty>
      </Page>
    );
  }
}
