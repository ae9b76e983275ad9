import { isIP } from 'class-validator';
import { NETWORK_KINDS, readHostAccess } from '#libs/domain';
import { Page } from '../shapes/common';
import { Accepts, Has, Needs } from '../shapes/field';
import * as is from '../shapes/rules';

type NetworkKind = (typeof NETWORK_KINDS)[number];

const kind = is.oneOf(NETWORK_KINDS);
const bridge = is.orNull(
  is.matching(/^[A-Za-z0-9][\w.-]*$/, 15, 'the name of an interface: 1 to 15 letters, digits and "_.-"'),
);
const vlan = is.orNull(is.integer(1, 4094));
const cidr = is.orNull(is.matching(/^(\d{1,3}\.){3}\d{1,3}\/\d{1,2}$/, 18, 'an IPv4 range, such as 10.1.0.0/24'));
const dns = is.listOf(is.ipv4, 3);
const allowHost = is.listOf(
  {
    schema: { type: 'string', maxLength: 64 },
    expected: 'an IP address or range, with or without a port, such as 127.0.0.1:5432, 10.1.0.0/24 or [::1]:80',
    test: (value) => typeof value === 'string' && isIP(readHostAccess(value)?.address),
  },
  64,
);
const projects = is.orNull(is.listOf(is.ref, 1000));

export class ChangeNetworkRequest {
  @Accepts(bridge, 'The Linux bridge that each host must have. It changes only while unused') readonly bridge?:
    string | null;
  @Accepts(vlan, "The tag for its guests' traffic. It changes only while unused") readonly vlan?: number | null;
  @Accepts(cidr, 'The addresses to hand out; without it, your own DHCP does. It changes only while unused')
  readonly cidr?: string | null;
  @Accepts(is.orNull(is.ipv4), "The guests' default route, within `cidr`") readonly gateway?: string | null;
  @Accepts(dns, "The guests' name servers") readonly dns?: readonly string[];
  @Accepts(allowHost, 'What guests on a `user` network may reach of their own host. A change holds for running guests')
  readonly allowHost?: readonly string[];
  @Accepts(projects, 'The projects that may use it. With null, all may use a `user` network, and only admins a bridge')
  readonly projects?: readonly string[] | null;
}

export class CreateNetworkRequest extends ChangeNetworkRequest {
  @Needs(is.name, 'Unique without regard to case') readonly name!: string;
  @Accepts(kind, '`user` is NAT with port forwards. By default it is `bridge` if one is named')
  readonly kind?: NetworkKind;
}

export class NetworkView {
  @Has(is.anyText, 'Random, and never used again') readonly id!: string;
  @Has(is.anyText, 'Its name') readonly name!: string;
  @Has(kind, 'Its kind') readonly kind!: NetworkKind;
  @Has(bridge, 'Its bridge') readonly bridge!: string | null;
  @Has(vlan, 'Its VLAN') readonly vlan!: number | null;
  @Has(cidr, 'Its addresses') readonly cidr!: string | null;
  @Has(is.orNull(is.ipv4), 'Its default route') readonly gateway!: string | null;
  @Has(dns, 'Its name servers') readonly dns!: readonly string[];
  @Has(allowHost, 'What its guests may reach of their own host') readonly allowHost!: readonly string[];
  @Has(projects, 'The projects that may use it, if any are named') readonly projects!: readonly string[] | null;
  @Has(is.count, 'How many NICs are on it') readonly nics!: number;
  @Has(is.time, 'When it was created') readonly createdAt!: string;
}

export class NetworkList extends Page {
  @Has(is.listOf(is.shaped(NetworkView)), 'Oldest to newest') readonly items!: readonly NetworkView[];
}
