import type { ReactNode } from 'react';
import { type ChangeInstanceRequest, type InstanceView, routes } from '#libs/contract';
import { Action } from '../parts/action';
import { ChoiceField, type Values } from '../parts/form';
import { addressOf } from '../shell/scope';
import { NetworkField } from './fields';
import { HardwareFields, hardwareIn, SystemField } from './hardware-fields';

function changesIn(values: Values): ChangeInstanceRequest {
  const [network, mac] = [values.text('addNics'), values.text('removeNics')];
  return {
    ...hardwareIn(values),
    addNics: network === undefined ? undefined : [{ network }],
    removeNics: mac === undefined ? undefined : [mac],
  };
}

export function ChangeHardware({ instance }: Readonly<{ instance: InstanceView }>): ReactNode {
  return (
    <Action
      route={routes.changeInstance}
      label="Change hardware"
      question={`Change the hardware of ${instance.name}`}
      effect="NICs come and go while it runs. The rest waits for its next start."
      isWide
      request={(values) => ({ ...addressOf(instance), body: values.onlyTouched(changesIn(values)) })}
    >
      <div className="fields">
        <NetworkField name="addNics" label="Add a NIC on" project={instance.project} blank="None" />
        <ChoiceField name="removeNics" label="Remove a NIC">
          <option value="">None</option>
          {instance.nics.map(({ network, mac }) => (
            <option key={mac} value={mac}>
              {network} ({mac})
            </option>
          ))}
        </ChoiceField>
        <SystemField of={instance} />
        <HardwareFields of={instance} />
      </div>
    </Action>
  );
}
