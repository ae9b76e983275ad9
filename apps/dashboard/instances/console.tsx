import { lazy, type ReactNode, Suspense } from 'react';
import type { InstanceView } from '#libs/contract';
import { Empty, Loading } from '../parts/page';

const Terminal = lazy(() => import('./terminal'));

export function Console({ instance }: Readonly<{ instance: InstanceView }>): ReactNode {
  if (instance.driver === 'sim') return <Empty title="No console">A simulated instance boots nothing.</Empty>;
  if (instance.run === null)
    return <Empty title={`It is ${instance.state}`}>Its console opens here as soon as it is on a host.</Empty>;
  return (
    <Suspense fallback={<Loading />}>
      <Terminal id={instance.id} project={instance.project} />
    </Suspense>
  );
}
