# The web server.
Parameters:
  Size: {Type: Number, Default: 8, MaxValue: 16}
Resources:
  Web:
    Type: AWS::EC2::SecurityGroup
    Properties: {GroupDescription: web, VpcId: vpc-0123456789abcdef0}
  Admin:
    Type: AWS::EC2::SecurityGroup
    Properties: {GroupDescription: admin, VpcId: vpc-0123456789abcdef0}
  Subnet:
    Type: AWS::EC2::Subnet
    Properties: {CidrBlock: 10.0.0.0/24, VpcId: vpc-0123456789abcdef0}
  Address:
    Type: AWS::SSM::Parameter
    Properties:
      Type: String
      Value: '10.0.0.18'
  CfnInplaceMarker:
    Type: AWS::CloudFormation::WaitConditionHandle
    Metadata:
      Note: cfn-inplace is changing this stack. Do not deploy until this resource is gone.
      CfnInplaceRun: '20261230-032254-0a07'
      CfnInplaceStartedBy: arn:aws:iam::123456789012:user/sandbox
      CfnInplaceRecord: cfn-inplace:1:eNqtVl9vm0gQ/yqUZ5yAwTbmLW2i1tK1FzVR+5BGaFkGexW8yy2L3TTyd7+ZXcBu5Uq9XpMXPDv///xmXvymZtLPXvy90k9VrfZ+5mtoxTfwA781jD/Ro2RbwIc9FEgVJX4yLTO2bzNeq66slN4yI5TMunYCrDWTKIumcTKbL9JlGE0zq+gSxS/LsKpmy0UyKcIZTBYLxidLHi0nEVsmaRUVSbxI0AbjXHXSoKFTPfigYY12kD5aQmLDtBHG0dEppHDWsELUSITWzx4eA3/D2lyrGsOoWN3CAaMDvQNNzy9+rdaCszq3sd3ZB4pUouOSgyOLSbhYhtP5cllAMuUpSylHos33QpYKzTrNAboGOi+ZYXnxbMh+aF3EHBpr78W/o/xmfupbN4wRcm3p16JlRQ1XjbgHvRWS9UFZxWjspmj/bozYonh5Ql6x7ap39VarSlCUPtG3bA0rW64tej+mkhW8hCokjl5sJTFVzEB5t+kMBiNfw4bthNIo2xrVnLDePzek3sQXW8G1wpf3YBiFS64p2V68M6a5kWWjhK0gSIqp/AnjbWc+QtvgT3inmr8wNlv1n3DfqyeQmCpfWSKrz/ANjg70e0bJ9UuXW+uHwnCVxqyfJPFWix1m4Fq2H7BSg7Ib6zx6qDrNgV6Q4Qr/PgJXuvxN+V8UfqdaQ6PXp1w0EzuIAXYo77Qwz2+16ppVSeG160mYQLhIwnQ2nxZQFikN6521ew2tebMBGmbf6I5U3GNZJH+mxEDFutr4hwOOCd8wuYb/OxSM9427U3VnPXYfTga/0VeWJCWPZvE8meKPFHlK2AlOgV7i1+XXXcncfGmlsCfI78CvtNrSpBBC5WtR+Fk6KjcuTeuGgEKoBqOQXV0HvtlgntabpjOOglNn1PdaovlvqdF9YXvCI1G4IPkX/KoRoWhQH4bsPdoAvoG0+R1Ex5SivfM5Z8ZoUXQGBld2rO7gp+nfqh2Z7YHuNw0NPbmi4R/sReEF/Ufpj1Ywsj12ZN85rotGxd5pQaEUxnEhrGQEfxbBzYbyNAxKa5u8dwoxrQFtoTzwX9eKP13bTnnPmsYiZxBaaMTXT7aEFl4fR6+jObknZI677rRUp5j8MC65O7f7XKP5FCj1ih/NfYvsxPtn/aTUiRKkhaPzabk9ehoMDr5nXz/Z+H4MdJjn7JdVXfcS32myJWXSUI1d0yGcg6awjjtUA+Mb1+xUfgP2lrgqSxwMypTfu3ggtxqQGKYt/siCRiSCk50S/O4kVYEgE/Uc3NYun5EmeK6hAg2Skj5sWmxBzFquOoNDaRc9yjSqFgRs/dBqQV2+bZQeQQQxBVsBG6I/cBzVrRS7h3skqIRuzWisJypZP4+0VrKm3agj054Jk+M9lJ9/wZtG1Lk67vD+ca3VPqfF3T5jMrYjfZjSHkf7mIqOP8ERhHBd48HBSoeelEapzHD37PFSc+eFTQ5uvTXeFXVeCoR5WrU8jGd8tqwW4TSJpxCXbFEuwyQKgcW8isuEMV5UnIdhyBdVkSRFigdcXOLpVjCextg//3SoCnOXb5l+at3tYVR+AoAECW79LEMyli5mYVIW8ZQQYdPJJztWyTQJkuky8HEoCLf+s8yjtTvESJUcVUx5yKCaJWkYzasQTlXEYZCgAs+jcci8F1q3mfeh2xagA68fjsxLA2+YucyLwsMXid37gCcVjTUKWxjIvkgP/5yKq893WXbzZpplw03iXo9A0bN7Xn+qZd7ZS23kOrnBMm84wYbXD2Doil/RmFaIdEftnjfxHBatcAS/Zl54fEHPu0KCIeOvPkLV/zxlsGfGHWAOHizHZygeh/czOHfGLF012XENnCpHQMxOf3veERwHj/DzHItLAy5qV4rFPIhnM6qFZXGFevUWzJUxfXkuxqXmRKJZEEdOYuC3Bi0zsTweDv8CiXVQfg==
Outputs:
  Id:
    Value: i-07902699be42c8a8e
