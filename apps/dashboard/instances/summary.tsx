import type { ReactNode } from 'react';
import { type HostFitView, type InstanceView, type PendingChangeView, routes } from '#libs/contract';
import { aside, changeOf, coresOf, disksOf, forwardsOf, guestWordOf, marks, memoryOf, nicsOf } from '#libs/notation';
import { useCall } from '../live/reads';
import { GroupLink, HostLink } from '../parts/links';
import { linesOf, tagsOf, Time } from '../parts/marks';
import { Empty, Facts, Loaded, Section } from '../parts/page';
import { type Column, Table } from '../parts/table';
import { addressOf, useScope } from '../shell/scope';
import { Cdroms } from './cdroms';

const FIT_COLUMNS: readonly Column<HostFitView>[] = [
  { title: 'Host', cell: ({ host }) => <HostLink name={host} />, widthRem: 12 },
  { title: 'Why not', cell: ({ reason }) => reason ?? 'It fits here', kind: 'prose' },
];

const PENDING_COLUMNS: readonly Column<PendingChangeView>[] = [
  { title: 'Change', cell: changeOf, kind: 'prose' },
  { title: 'Why it waits', cell: ({ reason }) => reason, kind: 'prose' },
];

function Misfits({ instance }: Readonly<{ instance: InstanceView }>): ReactNode {
  return (
    <Section title="Why no host takes it">
      <Loaded read={useCall(routes.explainInstance, addressOf(instance))}>
        {({ hosts }) => (
          <Table label="Each host's reason" rows={hosts} columns={FIT_COLUMNS} keyOf={({ host }) => host}>
            <Empty title="The cluster has no hosts">It is placed as soon as one has room.</Empty>
          </Table>
        )}
      </Loaded>
    </Section>
  );
}

export function Summary({ instance }: Readonly<{ instance: InstanceView }>): ReactNode {
  const { host, project, group, state, ha, autostart } = instance;
  const { at } = useScope();
  const facts = {
    Host: host && <HostLink name={host} />,
    Cores: coresOf(instance),
    Memory: memoryOf(instance),
    Image: instance.image,
    'CPU model': instance.cpu,
    Hardware: marks({
      'for Windows': instance.os === 'windows',
      [instance.firmware.toUpperCase()]: true,
      'Secure Boot': instance.secureBoot,
      TPM: instance.tpm,
      [`${instance.diskBus} disks`]: true,
      [`${instance.nicModel} NICs`]: true,
    }),
    Addresses: linesOf(instance.addresses),
    'Forwarded ports': linesOf(forwardsOf(instance)),
    Networks: linesOf(nicsOf(instance)),
    Disks: linesOf(disksOf(instance)),
    Storage: instance.storage + aside(instance.diskHost === null ? '' : `on ${instance.diskHost}`),
    Project: project,
    Group: group && <GroupLink to={{ project, name: group }} />,
    Settings: marks({ 'highly available': ha, autostart, protected: instance.protected }),
    Priority: instance.priority || null,
    'Pinned to': instance.pinnedHost,
    'Needs host labels': tagsOf(instance.hostLabels),
    'Kept apart by': instance.apart,
    'Guest says': guestWordOf(instance),
    Labels: tagsOf(instance.labels),
    Created: (
      <>
        <Time of={instance.createdAt} /> by {instance.user}
      </>
    ),
    Id: <code>{instance.id}</code>,
  };
  return (
    <>
      <Facts facts={facts} />
      {instance.pendingChanges.length > 0 && (
        <Section title="Pending changes">
          <Table
            label="Pending changes"
            rows={instance.pendingChanges}
            columns={PENDING_COLUMNS}
            keyOf={({ field }) => field}
          />
        </Section>
      )}
      <Cdroms instance={instance} />
      {(state === 'pending' || state === 'broken') && at === undefined && <Misfits instance={instance} />}
    </>
  );
}
